#include "run_inlay.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <system_error>

namespace inlay::test {

InlayProcess::InlayProcess(std::vector<std::string> arguments, const std::string& error_device,
                           const std::string& output_device, const std::string& program) {
  arguments.insert(arguments.begin(), program);
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const auto redirect = [&](int descriptor, const std::string& path) {
    posix_spawn_file_actions_addopen(&actions, descriptor, path.c_str(), O_WRONLY | O_CREAT | O_NOCTTY, 0600);
  };
  redirect(STDOUT_FILENO, output_device.empty() ? captured_.path("out") : output_device);
  redirect(STDERR_FILENO, error_device.empty() ? captured_.path("err") : error_device);
  const int error = posix_spawn(&id_, words.front(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), arguments.front());
}

void InlayProcess::send_signal(int signal) const { kill(id_, signal); }

CommandResult InlayProcess::wait() const {
  int status = 0;
  waitpid(id_, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), captured_.read("out"),
          captured_.read("err")};
}

}  // namespace inlay::test
