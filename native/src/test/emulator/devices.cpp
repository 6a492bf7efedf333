// Devices and their primary contexts.
#include <cstdio>
#include <cstring>

#include "state.h"

namespace emulator {
namespace {

struct PrimaryContext {
  uintptr_t handle = 0;
  int shares = 0;
  unsigned flags = 0;
};

bool initialized = false;
std::map<int, PrimaryContext> contexts;
thread_local uintptr_t current_context = 0;

void require_device(int device) {
  require(device >= 0 && device < setting("devices"), CUDA_ERROR_INVALID_DEVICE, "no such device");
}

int device_of(uintptr_t handle) {
  require(handle != 0, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  for (const auto& [device, context] : contexts) {
    if (context.handle == handle && context.shares > 0) return device;
  }
  throw Refusal{CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context was released"};
}

}  // namespace

bool is_initialized() { return initialized; }

int current_device() { return device_of(current_context); }

EXPORTED CUresult cuInit(unsigned flags) {
  return call(__func__, Needs::NOTHING, [&] {
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags must be 0");
    require(setting("devices") > 0, CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected");
    initialized = true;
  });
}

EXPORTED CUresult cuDriverGetVersion(int* version) {
  return call(__func__, Needs::NOTHING, [&] { *version = setting("driver"); });
}

EXPORTED CUresult cuDeviceGetCount(int* devices) {
  return call(__func__, Needs::INIT, [&] { *devices = setting("devices"); });
}

EXPORTED CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call(__func__, Needs::INIT, [&] {
    // A test may lower the count while a context still has to be released.
    if (contexts[ordinal].shares == 0) require_device(ordinal);
    *device = ordinal;
  });
}

EXPORTED CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return call(__func__, Needs::INIT, [&] {
    require_device(device);
    std::snprintf(name, length, "Emulated GPU");
  });
}

EXPORTED CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return call(__func__, Needs::INIT, [&] {
    require_device(device);
    std::memset(uuid->bytes, 0xe0 + device, sizeof uuid->bytes);
  });
}

EXPORTED CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call(__func__, Needs::INIT, [&] {
    require_device(device);
    bool major = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    require(major || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            CUDA_ERROR_NOT_SUPPORTED, "this attribute is not emulated");
    *value = major ? setting("capability") / 10 : setting("capability") % 10;
  });
}

EXPORTED CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return call(__func__, Needs::INIT, [&] {
    require_device(device);
    *bytes = setting("memory");
  });
}

EXPORTED CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return call(__func__, Needs::INIT, [&] {
    require_device(device);
    *flags = contexts[device].flags;
    *active = contexts[device].shares > 0;
  });
}

EXPORTED CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
  return call(__func__, Needs::INIT, [&] {
    require_device(device);
    contexts[device].flags = flags;
  });
}

EXPORTED CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return call(__func__, Needs::INIT, [&] {
    require_device(device);
    PrimaryContext& context = contexts[device];
    if (context.shares++ == 0) {
      context.handle = new_handle();
      count("contexts");
    }
    *handle = reinterpret_cast<CUcontext>(context.handle);
  });
}

// What the context still holds is not freed with it, so that it counts as leaked.
EXPORTED CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return call(__func__, Needs::INIT, [&] {
    PrimaryContext& context = contexts[device];
    require(context.shares > 0, CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    if (--context.shares > 0) return;
    count("contexts", -1);
    context.flags = 0;
  });
}

EXPORTED CUresult cuCtxSetCurrent(CUcontext context) {
  return call(__func__, Needs::INIT, [&] {
    if (context != nullptr) device_of(reinterpret_cast<uintptr_t>(context));
    current_context = reinterpret_cast<uintptr_t>(context);
  });
}

EXPORTED CUresult cuCtxSynchronize() { return call(__func__, Needs::CONTEXT, synchronize_context); }

}  // namespace emulator
