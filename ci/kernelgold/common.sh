# shellcheck shell=bash disable=SC2034
# Every script in this directory sources this file first.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source ci/kernelgold/project.sh

nightly_directory=${KERNELGOLD_NIGHT:-kernelgold-out/nightly}
summary_file=${GITHUB_STEP_SUMMARY:-/dev/null} # Markdown for the job's page.

# check_usage CONDITION...
# If `test CONDITION...` is false, prints the calling script's header comment and exits with 2.
check_usage() {
  test "$@" && return
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "ci/kernelgold/${0##*/}" >&2
  exit 2
}
