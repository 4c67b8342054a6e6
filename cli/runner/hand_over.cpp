#include "runner/hand_over.h"

#include <unistd.h>

#include <filesystem>
#include <vector>

#include "inlay/core/accelerator.h"
#include "inlay/core/fail.h"

namespace inlay::cli {
namespace {

std::span<char* const> given;

[[noreturn]] void hand_over() {
  std::error_code ignored;
  std::string program = std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("inlay");
  std::string command = "run";
  std::vector<char*> words{program.data(), command.data()};
  words.insert(words.end(), given.begin(), given.end());
  words.push_back(nullptr);
  execv(program.c_str(), words.data());
  fail<Unsupported>("OpenCL needs the command inlay, but {} cannot be run", program);
}

}  // namespace

void hand_over_opencl_plans(std::span<char* const> arguments) { given = arguments; }

}  // namespace inlay::cli

extern "C" const inlay::AcceleratorDriver inlay_opencl_driver = {
    [](std::string_view) -> std::string { inlay::cli::hand_over(); },
    [](std::string_view) -> std::shared_ptr<inlay::Accelerator> { inlay::cli::hand_over(); }};
