// The little of cuBLAS that the product uses.
#include <algorithm>

#include "half.h"
#include "state.h"

namespace emulator {
namespace {

enum BlasStatus { SUCCESS = 0, NOT_INITIALIZED = 1, ALLOC_FAILED = 3, INVALID_VALUE = 7, EXECUTION_FAILED = 13 };

struct BlasHandle {
  int device;
  CUstream stream;
  uintptr_t workspace;
  size_t workspace_bytes;
};

// Column-major, and read as its transpose if `transposed`.
struct Matrix {
  const void* data;
  int rows, columns, stride;
  bool transposed, is_half;

  long element(long row, long column) const { return transposed ? row * stride + column : column * stride + row; }

  float at(long row, long column) const {
    long i = element(row, column);
    return is_half ? widen(static_cast<const uint16_t*>(data)[i]) : static_cast<const float*>(data)[i];
  }

  void set(long row, long column, float x) const {
    if (is_half) {
      static_cast<uint16_t*>(const_cast<void*>(data))[element(row, column)] = narrow(x);
    } else {
      static_cast<float*>(const_cast<void*>(data))[element(row, column)] = x;
    }
  }

  int stored_rows() const { return transposed ? columns : rows; }

  void require_live(int device) const {
    if (rows == 0 || columns == 0) return;
    size_t elements = size_t((transposed ? rows : columns) - 1) * stride + stored_rows();
    emulator::require_live(reinterpret_cast<uintptr_t>(data), elements * (is_half ? 2 : 4), device);
  }
};

Table<BlasHandle> blas_handles{"cublas handles"};

BlasStatus blas_call(const char* name, Needs needs, const std::function<void()>& body) {
  switch (call(name, needs, body)) {
    case CUDA_SUCCESS: return SUCCESS;
    case CUDA_ERROR_NOT_INITIALIZED: return NOT_INITIALIZED;
    case CUDA_ERROR_OUT_OF_MEMORY: return ALLOC_FAILED;
    case CUDA_ERROR_INVALID_VALUE: return INVALID_VALUE;
    default: return EXECUTION_FAILED;
  }
}

void require_switched_on() { require(setting("cublas"), CUDA_ERROR_NOT_INITIALIZED, "cuBLAS is switched off"); }

void multiply(const Matrix& a, const Matrix& b, float alpha, float beta, const Matrix& c) {
  std::vector<float> sums(a.rows), left(size_t(a.rows) * a.columns);
  for (long i = 0; i < long(left.size()); i++) left[i] = a.at(i % a.rows, i / a.rows);
  for (int column = 0; column < b.columns; column++) {
    std::fill(sums.begin(), sums.end(), 0);
    for (int i = 0; i < a.columns; i++) {
      float factor = b.at(i, column);
      for (int row = 0; row < a.rows; row++) sums[row] += left[size_t(i) * a.rows + row] * factor;
    }
    for (int row = 0; row < a.rows; row++) {
      c.set(row, column, alpha * sums[row] + (beta == 0 ? 0 : beta * c.at(row, column)));
    }
  }
}

void submit_product(void* handle, const Matrix& a, const Matrix& b, float alpha, float beta, const Matrix& c) {
  BlasHandle blas = blas_handles[handle];
  for (const Matrix& matrix : {a, b, c}) {
    require(matrix.rows >= 0 && matrix.columns >= 0 && matrix.stride >= std::max(1, matrix.stored_rows()),
            CUDA_ERROR_INVALID_VALUE, "a negative size, or too short a stride");
  }
  Stream& stream = streams[blas.stream];
  require(!stream.capture || blas.workspace, CUDA_ERROR_NOT_SUPPORTED, "the graph would allocate a workspace");
  submit(stream, {CU_GRAPH_NODE_TYPE_KERNEL, "sgemm", [=] {
                    require(blas_handles.objects.count(handle), CUDA_ERROR_ILLEGAL_ADDRESS,
                            "a product whose cuBLAS handle was destroyed");
                    if (blas.workspace) require_live(blas.workspace, blas.workspace_bytes, blas.device);
                    for (const Matrix& matrix : {a, b, c}) matrix.require_live(blas.device);
                    multiply(a, b, alpha, beta, c);
                  }});
}

}  // namespace

EXPORTED const char* cublasGetStatusName(int status) {
  switch (status) {
    case NOT_INITIALIZED: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case ALLOC_FAILED: return "CUBLAS_STATUS_ALLOC_FAILED";
    case INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
    default: return "CUBLAS_STATUS_EXECUTION_FAILED";
  }
}

EXPORTED int cublasGetProperty(int, int* major_version) {
  return blas_call(__func__, Needs::NOTHING, [&] {
    require_switched_on();
    *major_version = CUDA_VERSION / 1000;
  });
}

EXPORTED int cublasCreate_v2(void** handle) {
  return blas_call(__func__, Needs::CONTEXT, [&] {
    require_switched_on();
    refuse_if_unsafe();
    blas_handles.add(handle);
  });
}

// Like the real one, it waits for the whole device.
EXPORTED int cublasDestroy_v2(void* handle) {
  return blas_call(__func__, Needs::RELEASE, [&] {
    blas_handles.remove(handle);
    synchronize_context();
  });
}

EXPORTED int cublasSetStream_v2(void* handle, CUstream stream) {
  return blas_call(__func__, Needs::CONTEXT, [&] { blas_handles[handle] = {current_device(), stream, 0, 0}; });
}

EXPORTED int cublasSetWorkspace_v2(void* handle, uintptr_t workspace, size_t bytes) {
  return blas_call(__func__, Needs::CONTEXT, [&] {
    require(workspace % 256 == 0, CUDA_ERROR_INVALID_VALUE, "a misaligned workspace");
    blas_handles[handle].workspace = workspace;
    blas_handles[handle].workspace_bytes = bytes;
  });
}

EXPORTED int cublasSetMathMode(void* handle, int mode) {
  return blas_call(__func__, Needs::CONTEXT, [&] {
    blas_handles.share(handle);
    constexpr int DISALLOW_REDUCED_PRECISION_REDUCTION = 16;
    require(mode == DISALLOW_REDUCED_PRECISION_REDUCTION, CUDA_ERROR_INVALID_VALUE, "only full precision is emulated");
  });
}

EXPORTED int cublasSgemm_v2(void* handle, int transpose_a, int transpose_b, int m, int n, int k,
                            const float* alpha, const float* a_data, int a_stride, const float* b_data,
                            int b_stride, const float* beta, float* c_data, int c_stride) {
  return blas_call(__func__, Needs::CONTEXT, [&] {
    submit_product(handle, {a_data, m, k, a_stride, transpose_a != 0, false},
                   {b_data, k, n, b_stride, transpose_b != 0, false}, *alpha, *beta,
                   {c_data, m, n, c_stride, false, false});
  });
}

EXPORTED int cublasGemmEx(void* handle, int transpose_a, int transpose_b, int m, int n, int k, const float* alpha,
                          const void* a_data, int a_type, int a_stride, const void* b_data, int b_type, int b_stride,
                          const float* beta, void* c_data, int c_type, int c_stride, int compute_type, int) {
  constexpr int R_32F = 0, R_16F = 2, COMPUTE_32F = 68;
  return blas_call(__func__, Needs::CONTEXT, [&] {
    require(a_type == R_16F && b_type == R_16F && (c_type == R_16F || c_type == R_32F) && compute_type == COMPUTE_32F,
            CUDA_ERROR_INVALID_VALUE, "only fp16 factors with sums in fp32 are emulated");
    submit_product(handle, {a_data, m, k, a_stride, transpose_a != 0, true},
                   {b_data, k, n, b_stride, transpose_b != 0, true}, *alpha, *beta,
                   {c_data, m, n, c_stride, false, c_type == R_16F});
  });
}

}  // namespace emulator
