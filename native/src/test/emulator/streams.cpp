// Streams and events. Stream 0 is refused, as the product must never use it.
#include <chrono>
#include <utility>

#include "state.h"

#undef cuEventElapsedTime  // the binding uses the version that every driver has

namespace emulator {

Table<Stream> streams{"streams"};
Table<Event> events{"events"};

namespace {

void run_next(Stream& stream) {
  std::function<void()> work = std::move(stream.queue.front());
  stream.queue.pop_front();
  try {
    if (!has_faulted()) work();
  } catch (const Refusal& cause) {
    fault(cause);
  }
}

void drain(Stream& stream) {
  while (!stream.queue.empty()) run_next(stream);
}

void reach(const std::shared_ptr<Mark>& mark) {
  std::shared_ptr<Stream> stream = mark ? mark->stream.lock() : nullptr;
  while (stream && !mark->passed && !stream->queue.empty()) run_next(*stream);
}

Stream& stream_to_wait_for(CUstream handle) {
  Stream& stream = streams[handle];
  if (stream.capture) {
    invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a wait for a stream in capture");
  }
  refuse_if_unsafe();
  return stream;
}

Event& event_to_wait_for(CUevent handle) {
  Event& event = events[handle];
  if (event.capture) {
    invalidate(*event.capture, CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture");
  }
  refuse_if_unsafe();
  return event;
}

bool is_pending(const Event& event) { return event.mark && !event.mark->passed; }

void record(Stream& stream, Event& event) {
  event.mark = add_mark(stream);
  event.polled = false;
  event.capture = nullptr;
}

}  // namespace

std::shared_ptr<Mark> add_mark(Stream& stream) {
  auto mark = std::make_shared<Mark>(Mark{stream.weak_from_this()});
  stream.queue.push_back([mark] {
    mark->passed = true;
    mark->nanos = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  });
  return mark;
}

void wait_for(Stream& stream, std::shared_ptr<Mark> mark) {
  stream.queue.push_back([mark] { reach(mark); });
}

void submit(Stream& stream, Node node) {
  if (stream.capture) return add_to_capture(stream, std::move(node));
  stream.polled = false;
  if (node.type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) {
    record(stream, events[node.event]);
  } else if (node.type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
    wait_for(stream, events[node.event].mark);
  } else if (node.child) {
    for (const Node& inner : node.child->nodes) submit(stream, inner);
  } else if (node.work) {
    stream.queue.push_back(std::move(node.work));
  }
}

void synchronize_context() {
  bool ruined = false;
  for (auto& [handle, stream] : streams.objects) {
    if (stream->device != current_device()) continue;
    if (stream->capture) ruined = stream->capture->invalidated = true;
    drain(*stream);
  }
  require(!ruined, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a wait for the context during a capture");
}

EXPORTED CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return call(__func__, Needs::CONTEXT, [&] {
    require(flags == CU_STREAM_NON_BLOCKING, CUDA_ERROR_NOT_SUPPORTED, "only non-blocking streams are emulated");
    streams.add(stream);
  });
}

EXPORTED CUresult cuStreamDestroy_v2(CUstream handle) {
  return call(__func__, Needs::RELEASE, [&] {
    Stream& stream = streams[handle];
    if (stream.capture) stream.capture->invalidated = true;
    drain(stream);
    streams.remove(handle);
  });
}

EXPORTED CUresult cuStreamSynchronize(CUstream stream) {
  return call(__func__, Needs::CONTEXT, [&] { drain(stream_to_wait_for(stream)); });
}

// The first query finds work unfinished, and the second finishes it.
EXPORTED CUresult cuStreamQuery(CUstream handle) {
  return call(__func__, Needs::CONTEXT, [&] {
    Stream& stream = stream_to_wait_for(handle);
    require(stream.queue.empty() || std::exchange(stream.polled, true), CUDA_ERROR_NOT_READY, "not ready");
    drain(stream);
  });
}

EXPORTED CUresult cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned flags) {
  return call(__func__, Needs::CONTEXT, [&] {
    Stream& stream = streams[handle];
    Event& event = events[event_handle];
    if (flags == CU_EVENT_WAIT_EXTERNAL) {
      require(stream.capture != nullptr, CUDA_ERROR_ILLEGAL_STATE, "an external wait outside a capture");
    } else if (event.capture || stream.capture) {
      return join_capture(stream, event);
    }
    submit(stream, {CU_GRAPH_NODE_TYPE_WAIT_EVENT, "EVENT_WAIT", nullptr, event_handle});
  });
}

EXPORTED CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return call(__func__, Needs::CONTEXT, [&] {
    submit(streams[stream], {CU_GRAPH_NODE_TYPE_HOST, "HOST", [=] { run_host_function(function, data); }});
  });
}

EXPORTED CUresult cuEventCreate(CUevent* event, unsigned) {
  return call(__func__, Needs::CONTEXT, [&] { events.add(event); });
}

EXPORTED CUresult cuEventDestroy_v2(CUevent event) {
  return call(__func__, Needs::RELEASE, [&] { events.remove(event); });
}

EXPORTED CUresult cuEventRecordWithFlags(CUevent handle, CUstream stream_handle, unsigned flags) {
  return call(__func__, Needs::CONTEXT, [&] {
    Stream& stream = streams[stream_handle];
    Event& event = events[handle];
    if (flags == CU_EVENT_RECORD_EXTERNAL) {
      require(stream.capture != nullptr, CUDA_ERROR_ILLEGAL_STATE, "an external record outside a capture");
    } else if (stream.capture) {
      event.capture = stream.capture;
      event.tails = stream.tails;
      return;
    }
    submit(stream, {CU_GRAPH_NODE_TYPE_EVENT_RECORD, "EVENT_RECORD", nullptr, handle});
  });
}

EXPORTED CUresult cuEventQuery(CUevent handle) {
  return call(__func__, Needs::CONTEXT, [&] {
    Event& event = event_to_wait_for(handle);
    require(!is_pending(event) || std::exchange(event.polled, true), CUDA_ERROR_NOT_READY, "not ready");
    reach(event.mark);
  });
}

EXPORTED CUresult cuEventSynchronize(CUevent event) {
  return call(__func__, Needs::CONTEXT, [&] { reach(event_to_wait_for(event).mark); });
}

EXPORTED CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call(__func__, Needs::CONTEXT, [&] {
    const Event &first = event_to_wait_for(start), &last = event_to_wait_for(end);
    require(first.mark && last.mark, CUDA_ERROR_INVALID_HANDLE, "an event that was never recorded");
    require(!is_pending(first) && !is_pending(last), CUDA_ERROR_NOT_READY, "an event that is not done");
    *milliseconds = (last.mark->nanos - first.mark->nanos) / 1e6;
  });
}

}  // namespace emulator
