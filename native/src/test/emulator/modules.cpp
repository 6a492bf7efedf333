// Modules and launches. Of PTX only the header and the names of the entries are read: each name
// stands for the kernel of that name that was compiled for the host.
#include <cstdio>
#include <cstring>

#include "state.h"

namespace emulator {
namespace {

constexpr int DEFAULT_SHARED_BYTES = 48 * 1024;

struct Module {
  int device;
  std::map<std::string, CUfunction> entries;
};

struct Function {
  CUmodule module;
  const Kernel* kernel;
  int shared_limit_bytes;
};

// Room for the arguments of a launch, aligned for any of them.
struct alignas(16) Cell {
  char bytes[16];
};
using Arguments = std::vector<std::vector<Cell>>;

Table<Module> modules{"modules"};
std::map<CUfunction, Function> functions;

std::map<std::string, Kernel>& host_kernels() {
  static std::map<std::string, Kernel> kernels;
  return kernels;
}

void check_header(const char* ptx) {
  require(std::strncmp(ptx, "\177ELF", 4) != 0, CUDA_ERROR_NOT_SUPPORTED, "only a real GPU runs a cubin");
  const char *version = std::strstr(ptx, ".version"), *target = std::strstr(ptx, ".target");
  int major, minor, capability;
  require(version && std::sscanf(version, ".version %d.%d", &major, &minor) == 2 && target &&
              std::sscanf(target, ".target sm_%d", &capability) == 1,
          CUDA_ERROR_INVALID_IMAGE, "the image is neither PTX nor a cubin");
  // PTX 9.0 came with CUDA 13.0.
  require((major + 4) * 1000 + minor * 10 <= setting("driver"), CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
          "the PTX is of a newer toolkit than the driver");
  require(capability <= setting("capability"), CUDA_ERROR_INVALID_PTX, "the PTX is for a newer card");
}

Function& function_of(CUfunction handle) {
  auto found = functions.find(handle);
  require(found != functions.end(), CUDA_ERROR_INVALID_HANDLE, "not a kernel of a loaded module");
  modules.share(found->second.module);
  return found->second;
}

void check_limits(const Function& function, Extent grid, Extent block, unsigned shared_bytes) {
  require(grid.x && grid.y && grid.z && grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535,
          CUDA_ERROR_INVALID_VALUE, "the grid is empty or too large");
  require(block.x && block.y && block.z && block.z <= 64 && uint64_t{block.x} * block.y <= MAX_BLOCK_THREADS / block.z,
          CUDA_ERROR_INVALID_VALUE, "the block is empty or too large");
  require(shared_bytes <= unsigned(function.shared_limit_bytes), CUDA_ERROR_INVALID_VALUE, "too much shared memory");
}

// A struct has no types to go by, so each of its words that looks like an address counts as one.
std::vector<uintptr_t> pointers_in(const Kernel& kernel, const Arguments& arguments) {
  std::vector<uintptr_t> pointers;
  for (size_t i = 0; i < arguments.size(); i++) {
    const Parameter& parameter = kernel.parameters[i];
    for (size_t at = 0; parameter.alignment >= sizeof(void*) && at < parameter.bytes; at += sizeof(void*)) {
      uintptr_t word;
      std::memcpy(&word, reinterpret_cast<const char*>(arguments[i].data()) + at, sizeof word);
      if (parameter.is_pointer ? word != 0 : was_allocated(word)) pointers.push_back(word);
    }
  }
  return pointers;
}

struct Launch {
  CUfunction function;
  const Kernel* kernel;
  int device;
  Extent grid, block;
  unsigned shared_bytes;
  Arguments arguments;

  void operator()() try {
    require(functions.count(function), CUDA_ERROR_ILLEGAL_INSTRUCTION, "its module was unloaded");
    std::vector<uintptr_t> pointers = pointers_in(*kernel, arguments);
    for (uintptr_t pointer : pointers) require_live(pointer, 0, device);
    std::vector<void*> places;
    for (auto& argument : arguments) places.push_back(argument.data());
    count("kernels run");
    run_grid(*kernel, places.data(), grid, block, shared_bytes);
    for (uintptr_t pointer : pointers) require_no_overrun(pointer);
  } catch (const Refusal& cause) {
    throw Refusal{cause.code, std::string("the kernel ") + kernel->name + ": " + cause.why};
  }
};

}  // namespace

bool add_kernel(Kernel kernel) { return host_kernels().emplace(kernel.name, kernel).second; }

EXPORTED CUresult cuModuleLoadDataEx(CUmodule* handle, const void* image, unsigned, CUjit_option*, void**) {
  return call(__func__, Needs::CONTEXT, [&] {
    const char* ptx = static_cast<const char*>(image);
    check_header(ptx);
    Module& module = modules.add(handle);
    for (const char* at = ptx; (at = std::strstr(at, ".entry")) != nullptr;) {
      at += std::strlen(".entry");
      at += std::strspn(at, " \t\r\n");
      module.entries[std::string(at, std::strcspn(at, "( \t\r\n"))] = nullptr;
    }
  });
}

EXPORTED CUresult cuModuleUnload(CUmodule module) {
  return call(__func__, Needs::RELEASE, [&] {
    for (const auto& [name, function] : modules[module].entries) functions.erase(function);
    modules.remove(module);
  });
}

EXPORTED CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module, const char* name) {
  return call(__func__, Needs::CONTEXT, [&] {
    require(modules[module].entries.count(name), CUDA_ERROR_NOT_FOUND, "named symbol not found");
    require(host_kernels().count(name), CUDA_ERROR_NOT_SUPPORTED,
            "only a real GPU runs a kernel that is in neither native/src/main/cuda nor native/src/test/cuda");
    CUfunction& entry = modules[module].entries[name];
    if (entry == nullptr) {
      entry = reinterpret_cast<CUfunction>(new_handle());
      functions[entry] = {module, &host_kernels().at(name), DEFAULT_SHARED_BYTES};
    }
    *handle = entry;
  });
}

EXPORTED CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* bytes) {
  return call(__func__, Needs::CONTEXT, [&] {
    const std::vector<Parameter>& parameters = function_of(function).kernel->parameters;
    require(index < parameters.size(), CUDA_ERROR_INVALID_VALUE, "no such parameter");
    *offset = *bytes = 0;
    for (size_t i = 0; i <= index; i++) {
      size_t alignment = parameters[i].alignment;
      *offset = (*offset + *bytes + alignment - 1) / alignment * alignment;
      *bytes = parameters[i].bytes;
    }
  });
}

EXPORTED CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return call(__func__, Needs::CONTEXT, [&] {
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_NOT_SUPPORTED,
            "this attribute is not emulated");
    *value = function_of(function).shared_limit_bytes;
  });
}

EXPORTED CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return call(__func__, Needs::CONTEXT, [&] {
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && unsigned(value) <= MAX_SHARED_BYTES,
            CUDA_ERROR_INVALID_VALUE, "too much shared memory");
    function_of(function).shared_limit_bytes = value;
  });
}

EXPORTED CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z,
                                 unsigned shared_bytes, CUstream stream, void** arguments, void** extra) {
  return call(__func__, Needs::CONTEXT, [&] {
    const Function& function = function_of(handle);
    require(extra == nullptr, CUDA_ERROR_NOT_SUPPORTED, "packed arguments are not emulated");
    Launch launch{handle, function.kernel, current_device(), {grid_x, grid_y, grid_z},
                  {block_x, block_y, block_z}, shared_bytes, {}};
    check_limits(function, launch.grid, launch.block, shared_bytes);
    for (const Parameter& parameter : function.kernel->parameters) {
      auto& copy = launch.arguments.emplace_back(parameter.bytes / sizeof(Cell) + 1);
      std::memcpy(copy.data(), *arguments++, parameter.bytes);
    }
    submit(streams[stream], {CU_GRAPH_NODE_TYPE_KERNEL, function.kernel->name, std::move(launch)});
  });
}

}  // namespace emulator
