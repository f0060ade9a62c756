// The protocol between a test program and `kernelgold serve-tests`: NUL-terminated strings.
//
// The server first sends each test's suite and name, and then an empty string. Its response to a
// test index is an outcome and a message. Its response to an empty string is the run's outcome.
#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>

namespace kernelgold {

enum class TestOutcome : char { passed = 'P', failed = 'F', skipped = 'S' };

class TestChannel {
 public:
  static constexpr int server_descriptor = 3;

  explicit TestChannel(int socket) : socket_(socket), stream_(fdopen(socket, "r")) {}

  // If the peer has exited, the next receive() returns nullopt.
  void send(const std::string& text) const {
    for (size_t sent = 0; sent <= text.size();) {
      const ssize_t count = ::send(socket_, &text[sent], text.size() + 1 - sent, MSG_NOSIGNAL);
      if (count < 0 && errno != EINTR) return;
      if (count > 0) sent += static_cast<size_t>(count);
    }
  }

  std::optional<std::string> receive() {
    std::string text;
    for (int character = 0; stream_ && (character = std::getc(stream_.get())) != EOF;) {
      if (character == 0) return text;
      text += static_cast<char>(character);
    }
    return std::nullopt;
  }

 private:
  struct Close {
    void operator()(std::FILE* stream) const { std::fclose(stream); }
  };

  int socket_;
  std::unique_ptr<std::FILE, Close> stream_;
};

}  // namespace kernelgold
