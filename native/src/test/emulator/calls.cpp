// What every call goes through, and the controls that tests have.
#include <mutex>

#include "state.h"

namespace emulator {
namespace {

const std::map<std::string, long> DEFAULT_SETTINGS = {
    {"devices", 1},         {"memory", 1L << 30}, {"driver", CUDA_VERSION},
    {"capability", 80},     {"cublas", 1},
};

struct Injection {
  CUresult code;
  int skip;
  int times;
  bool sticky;
};

std::mutex lock;
std::map<std::string, long> settings = DEFAULT_SETTINGS;
std::map<std::string, long> counts;
std::map<std::string, Injection> injections;
Refusal sticky_error{CUDA_SUCCESS, ""};
thread_local Refusal last_refusal{CUDA_SUCCESS, ""};
thread_local bool in_host_function = false;

void fail_if_injected(const std::string& name) {
  auto found = injections.find(name);
  if (found == injections.end()) return;
  Injection& injection = found->second;
  if (injection.skip > 0) {
    injection.skip--;
  } else if (injection.times > 0) {
    injection.times--;
    Refusal refusal{injection.code, "injected by a test"};
    if (!injection.sticky) throw refusal;
    fault(refusal);
  }
}

void run_checked(const std::string& name, Needs needs, const std::function<void()>& body) {
  count(name);
  fail_if_injected(name);
  if (needs != Needs::NOTHING) require(is_initialized(), CUDA_ERROR_NOT_INITIALIZED, "no cuInit yet");
  bool uses_context = needs == Needs::CONTEXT || needs == Needs::RELEASE;
  if (uses_context) current_device();
  if (needs != Needs::CONTEXT || !has_faulted()) body();
  if (uses_context && has_faulted()) throw sticky_error;
}

}  // namespace

CUresult call(const char* name, Needs needs, const std::function<void()>& body) {
  try {
    require(!in_host_function, CUDA_ERROR_NOT_PERMITTED, "a call from a host function");
    std::string symbol = name;
    std::lock_guard guard(lock);
    run_checked(symbol.substr(0, symbol.find("_v")), needs, body);
    return CUDA_SUCCESS;
  } catch (const Refusal& refusal) {
    last_refusal = refusal;
    return refusal.code;
  }
}

long setting(const std::string& name) { return settings.at(name); }

void count(const std::string& name, long change) { counts[name] += change; }

bool has_faulted() { return sticky_error.code != CUDA_SUCCESS; }

void fault(const Refusal& cause) {
  if (!has_faulted()) sticky_error = cause;
}

void run_host_function(CUhostFn function, void* data) {
  in_host_function = true;
  function(data);
  in_host_function = false;
}

uintptr_t new_handle() {
  static uintptr_t last = 0x1000;
  return last += 16;
}

EXPORTED CUresult cuGetErrorName(CUresult code, const char** name) {
  switch (code) {
#define ERROR_NAME(error) case error: *name = #error; return CUDA_SUCCESS;
#include "error_names.h"  // made from cuda.h
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
}

// Where a real driver explains the code, this one says what it objected to.
EXPORTED CUresult cuGetErrorString(CUresult code, const char** meaning) {
  *meaning = last_refusal.code == code ? last_refusal.why.c_str() : "emulated";
  return CUDA_SUCCESS;
}

// Forgets settings, injections and a sticky error. Resources and counts stay.
EXPORTED void emulatorReset() {
  std::lock_guard guard(lock);
  settings = DEFAULT_SETTINGS;
  injections.clear();
  sticky_error = {CUDA_SUCCESS, ""};
}

EXPORTED void emulatorSet(const char* name, long value) {
  std::lock_guard guard(lock);
  settings[name] = value;
}

EXPORTED void emulatorInject(const char* name, int code, int skip, int times, int sticky) {
  std::lock_guard guard(lock);
  injections[name] = {static_cast<CUresult>(code), skip, times, sticky != 0};
}

EXPORTED long emulatorCount(const char* name) {
  std::lock_guard guard(lock);
  return counts[name];
}

}  // namespace emulator
