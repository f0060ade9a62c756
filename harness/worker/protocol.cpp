#include "worker/protocol.hpp"

#include <sys/socket.h>

#include <cstring>
#include <utility>

namespace kernelgold {
namespace {

template <class Value, class... Kinds>
constexpr bool is_one_of = (std::is_same_v<Value, Kinds> || ...);

// Both ends are one build, so a message is its fields' bytes, with a count before each list.
template <class Stream, class Value>
void transfer(Stream& stream, Value& value);

template <class Stream, class... Values>
void transfer_all(Stream& stream, Values&... values) {
  (transfer(stream, values), ...);
}

template <class Stream, class... Kinds>
void transfer_variant(Stream& stream, std::variant<Kinds...>& value) {
  size_t selected = value.index();
  transfer(stream, selected);
  size_t index = 0;
  ((index++ == selected && selected != value.index() ? void(value.template emplace<Kinds>())
                                                     : void()),
   ...);
  std::visit([&](auto& alternative) { transfer(stream, alternative); }, value);
}

template <class Stream, class Value>
void transfer(Stream& stream, Value& value) {
  if constexpr (requires { std::variant_size<Value>::value; }) {
    transfer_variant(stream, value);
  } else if constexpr (std::is_trivially_copyable_v<Value>) {
    stream.transfer_bytes(&value, sizeof value);
  } else if constexpr (requires { value.resize(0); }) {
    size_t count = value.size();
    transfer(stream, count);
    value.resize(count);
    for (auto& item : value) transfer(stream, item);
  } else if constexpr (std::is_same_v<Value, Attributes>) {
    std::vector<std::pair<std::string, Attribute>> entries(value.begin(), value.end());
    transfer(stream, entries);
    value.insert(entries.begin(), entries.end());
  } else if constexpr (std::is_same_v<Value, Declaration>) {
    visit_declaration_fields([&](const char*, auto& field) { transfer(stream, field); }, value);
  } else if constexpr (std::is_same_v<Value, Tensor>) {
    transfer_all(stream, value.name, value.dtype, value.shape, value.layout, value.channel_axis,
                 value.scales, value.zero_points, value.constant);
  } else if constexpr (is_one_of<Value, OpenResult, PrepareResult,
                                 std::pair<std::string, Attribute>>) {
    auto& [first, second] = value;
    transfer_all(stream, first, second);
  } else if constexpr (is_one_of<Value, Binding, OpenRequest, Options, PrepareRequest, RunRequest,
                                 Response>) {
    auto& [first, second, third] = value;
    transfer_all(stream, first, second, third);
  } else if constexpr (is_one_of<Value, EngineInfo, Problem>) {
    auto& [first, second, third, fourth] = value;
    transfer_all(stream, first, second, third, fourth);
  } else {
    transfer_all(stream, value.plan_id, value.binding, value.seconds, value.cold, value.audited_ns);
  }
}

struct Writer {
  std::string bytes = std::string(sizeof(uint32_t), '\0');  // It starts with its length.

  void transfer_bytes(const void* data, size_t count) {
    bytes.append(static_cast<const char*>(data), count);
  }
};

struct Reader {
  std::string bytes;
  size_t offset = 0;

  void transfer_bytes(void* data, size_t count) {
    if (count > bytes.size() - offset) throw std::runtime_error("a worker's message is truncated");
    std::memcpy(data, &bytes[std::exchange(offset, offset + count)], count);
  }
};

template <class Message>
void send_fields(int socket, Message message) {
  Writer writer;
  transfer(writer, message);
  std::string& bytes = writer.bytes;
  const auto length = static_cast<uint32_t>(bytes.size() - sizeof(uint32_t));
  std::memcpy(bytes.data(), &length, sizeof length);
  for (size_t offset = 0; offset < bytes.size();) {
    const ssize_t sent = ::send(socket, &bytes[offset], bytes.size() - offset, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    offset += std::max<ssize_t>(sent, 0);
  }
}

bool receive_exactly(int socket, void* target, size_t bytes) {
  for (size_t offset = 0; offset < bytes;) {
    const ssize_t received =
        recv(socket, static_cast<char*>(target) + offset, bytes - offset, MSG_WAITALL);
    if (received == 0 || (received < 0 && errno != EINTR)) return false;
    offset += std::max<ssize_t>(received, 0);
  }
  return true;
}

template <class Message>
std::optional<Message> receive_fields(int socket) {
  uint32_t length = 0;
  if (!receive_exactly(socket, &length, sizeof length)) return std::nullopt;
  Reader reader{std::string(length, '\0')};
  if (!receive_exactly(socket, reader.bytes.data(), length)) return std::nullopt;
  Message message;
  transfer(reader, message);
  return message;
}

}  // namespace

void send_message(int socket, const Request& request) { send_fields(socket, request); }
void send_message(int socket, const Response& response) { send_fields(socket, response); }
std::optional<Request> receive_request(int socket) { return receive_fields<Request>(socket); }
std::optional<Response> receive_response(int socket) { return receive_fields<Response>(socket); }

}  // namespace kernelgold
