// Runs a grid, block by block. A fiber runs one thread after another until one of them has to wait
// for others; that thread keeps the fiber, and the next starts on a new one.
//
// Fibers start by makecontext and switch by _longjmp, which makes no system call.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "state.h"

namespace emulator {

Extent thread_index, block_index, block_size, grid_size;
unsigned lane;

namespace {

constexpr size_t STACK_BYTES = 256 * 1024;
constexpr int FAULT_SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};

struct Fiber {
  jmp_buf place;
  char* stack;
  bool started;
};

struct Thread {
  Extent index;
  Fiber* fiber;
  // What it brought to a warp's exchange, and what it takes away.
  unsigned mask, source;
  uint64_t value;
  Exchange result;
};

struct Warp {
  unsigned living, waiting;  // sets of lanes
};

struct Block {
  const Kernel* kernel;
  void* const* arguments;
  unsigned size, started, finished, fibers_used;
  std::vector<unsigned> at_barrier;
  unsigned yes_votes;
  Votes last_votes;
  std::deque<unsigned> ready;
};

Fiber fibers[MAX_BLOCK_THREADS];
Thread threads[MAX_BLOCK_THREADS];
Warp warps[MAX_BLOCK_THREADS / WARP_THREADS];
alignas(256) char shared_memory[MAX_SHARED_BYTES];
Block block;
unsigned running;
jmp_buf scheduler, launch_start;
int fault_code;
const char* fault_reason;
std::atomic<pthread_t> host_thread;  // while a grid runs
struct sigaction earlier_handlers[NSIG];

[[gnu::noinline]] void switch_from(jmp_buf from, jmp_buf to) {
  if (_setjmp(from) == 0) _longjmp(to, 1);
}

void become(unsigned thread) {
  running = thread;
  lane = thread % WARP_THREADS;
  thread_index = threads[thread].index;
}

void release_barrier_if_full() {
  if (block.at_barrier.empty() || block.at_barrier.size() + block.finished < block.size) return;
  block.last_votes = {block.yes_votes, unsigned(block.at_barrier.size())};
  block.ready.insert(block.ready.end(), block.at_barrier.begin(), block.at_barrier.end());
  block.at_barrier.clear();
  block.yes_votes = 0;
}

void release_exchange_if_full(unsigned warp_index, unsigned mask) {
  Warp& warp = warps[warp_index];
  unsigned lanes = mask & warp.living, ballot = 0;
  if ((warp.waiting & lanes) != lanes) return;
  Thread* members = threads + warp_index * WARP_THREADS;
  for (unsigned i = 0; i < WARP_THREADS; i++) {
    if (!(lanes >> i & 1)) continue;
    if (members[i].mask != mask) return;
    ballot |= unsigned{members[i].value != 0} << i;
  }
  for (unsigned i = 0; i < WARP_THREADS; i++) {
    if (!(lanes >> i & 1)) continue;
    unsigned source = members[i].source;
    // What a lane that takes no part gives is undefined.
    members[i].result = {lanes >> source & 1 ? members[source].value : ~uint64_t{0}, ballot};
    block.ready.push_back(warp_index * WARP_THREADS + i);
  }
  warp.waiting &= ~lanes;
}

// Nobody waits for a thread that has returned.
void finish_thread() {
  block.finished++;
  release_barrier_if_full();
  unsigned warp_index = running / WARP_THREADS;
  Warp& warp = warps[warp_index];
  warp.living &= ~(1u << lane);
  for (unsigned i = 0; warp.waiting != 0 && i < WARP_THREADS; i++) {
    if (warp.waiting >> i & 1) release_exchange_if_full(warp_index, threads[warp_index * WARP_THREADS + i].mask);
  }
}

void run_fiber() {
  Fiber* self = &fibers[block.fibers_used - 1];
  while (true) {
    while (block.started < block.size) {
      become(block.started++);
      threads[running].fiber = self;
      block.kernel->run_thread(block.arguments);
      finish_thread();
    }
    switch_from(self->place, scheduler);
  }
}

[[gnu::noinline]] void start_fiber(Fiber& fiber) {
  if (fiber.stack == nullptr) {
    void* stack = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED) kernel_fault(CUDA_ERROR_LAUNCH_FAILED, "no memory for a fiber");
    mprotect(stack, getpagesize(), PROT_NONE);
    fiber.stack = static_cast<char*>(stack);
  }
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack, 0, STACK_BYTES};
  makecontext(&context, run_fiber, 0);
  fiber.started = true;
  if (_setjmp(scheduler) == 0) setcontext(&context);
}

void run_block() {
  block.started = block.finished = block.fibers_used = 0;
  for (unsigned first = 0; first < block.size; first += WARP_THREADS) {
    warps[first / WARP_THREADS] = {~0u >> (WARP_THREADS - std::min(WARP_THREADS, block.size - first)), 0};
  }
  while (block.finished < block.size) {
    if (block.started < block.size) {
      Fiber& fiber = fibers[block.fibers_used++];
      fiber.started ? switch_from(scheduler, fiber.place) : start_fiber(fiber);
    } else if (block.ready.empty()) {
      kernel_fault(CUDA_ERROR_LAUNCH_TIMEOUT, "its threads wait for each other for ever");
    } else {
      become(block.ready.front());
      block.ready.pop_front();
      switch_from(scheduler, threads[running].fiber->place);
    }
  }
}

// Last block first, since no kernel may count on their order.
[[gnu::noinline]] void run_blocks(size_t shared_bytes) {
  for (unsigned z = grid_size.z; z-- > 0;) {
    for (unsigned y = grid_size.y; y-- > 0;) {
      for (unsigned x = grid_size.x; x-- > 0;) {
        block_index = {x, y, z};
        std::memset(shared_memory, 0xff, shared_bytes);
        run_block();
      }
    }
  }
}

// A kernel's fault ends its launch. Any other signal is the JVM's, which lives on them.
void on_signal(int signal, siginfo_t* info, void* context) {
  if (host_thread != pthread_self()) {
    const struct sigaction& earlier = earlier_handlers[signal];
    if (earlier.sa_flags & SA_SIGINFO) return earlier.sa_sigaction(signal, info, context);
    sigaction(signal, &earlier, nullptr);
    raise(signal);
    return;
  }
  pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
  if (signal == SIGFPE) kernel_fault(CUDA_ERROR_LAUNCH_FAILED, "an integer division by zero");
  if (signal == SIGSEGV || signal == SIGBUS) kernel_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access");
  kernel_fault(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access, or an index outside its array");
}

bool catch_faults() {
  for (int signal : FAULT_SIGNALS) {
    sigaction(signal, nullptr, &earlier_handlers[signal]);
    struct sigaction handler = earlier_handlers[signal];
    handler.sa_sigaction = on_signal;
    handler.sa_flags |= SA_SIGINFO;
    sigaction(signal, &handler, nullptr);
  }
  return true;
}

}  // namespace

void* dynamic_shared_memory() { return shared_memory; }

Votes block_barrier(bool vote) {
  block.at_barrier.push_back(running);
  block.yes_votes += vote;
  release_barrier_if_full();
  switch_from(threads[running].fiber->place, scheduler);
  return block.last_votes;
}

Exchange warp_exchange(unsigned mask, uint64_t value, unsigned source_lane) {
  if (!(mask >> lane & 1)) kernel_fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a lane outside its own mask");
  Thread& self = threads[running];
  self.mask = mask;
  self.value = value;
  self.source = source_lane;
  warps[running / WARP_THREADS].waiting |= 1u << lane;
  release_exchange_if_full(running / WARP_THREADS, mask);
  switch_from(self.fiber->place, scheduler);
  return self.result;
}

void kernel_fault(int code, const char* why) {
  fault_code = code;
  fault_reason = why;
  _longjmp(launch_start, 1);
}

void run_grid(const Kernel& kernel, void* const* arguments, Extent grid, Extent size, size_t shared_bytes) {
  [[maybe_unused]] static bool catching = catch_faults();
  grid_size = grid;
  block_size = size;
  block = {};
  block.kernel = &kernel;
  block.arguments = arguments;
  block.size = size.x * size.y * size.z;
  for (unsigned i = 0; i < block.size; i++) threads[i].index = {i % size.x, i / size.x % size.y, i / size.x / size.y};
  if (_setjmp(launch_start) != 0) {
    host_thread = {};
    for (Fiber& fiber : fibers) fiber.started = false;
    throw Refusal{static_cast<CUresult>(fault_code), fault_reason};
  }
  host_thread = pthread_self();
  run_blocks(shared_bytes);
  host_thread = {};
}

}  // namespace emulator
