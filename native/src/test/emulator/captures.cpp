// Stream capture, and what it forbids.
#include "state.h"

namespace emulator {
namespace {

void require_valid(const Capture& capture) {
  require(!capture.invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
          "an earlier error invalidated the capture");
}

// Whether every node leads to one that the origin waits for.
bool is_joined(const Capture& capture) {
  std::set<size_t> awaited = capture.origin->tails;
  for (const Node& node : capture.graph.nodes) awaited.insert(node.after.begin(), node.after.end());
  return awaited.size() == capture.graph.nodes.size();
}

void end_capture(Stream& origin, CUgraph* graph) {
  std::shared_ptr<Capture> capture = origin.capture;
  if (!capture && has_faulted()) return;
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE, "the stream is not in capture");
  if (capture->origin != &origin) {
    invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began in another stream");
  }
  if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != std::this_thread::get_id()) {
    invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
  }
  bool joined = is_joined(*capture);
  capture->ended = true;
  for (auto& [handle, stream] : streams.objects) {
    if (stream->capture == capture) stream->capture = nullptr;
  }
  if (has_faulted()) return;
  require_valid(*capture);
  require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream forked and was not joined");
  graphs.add(graph).nodes = std::move(capture->graph.nodes);
  count("captures");
}

}  // namespace

void invalidate(Capture& capture, CUresult code, const char* why) {
  capture.invalidated = true;
  throw Refusal{code, why};
}

void add_to_capture(Stream& stream, Node node) {
  require_valid(*stream.capture);
  std::vector<Node>& nodes = stream.capture->graph.nodes;
  node.after = stream.tails;
  stream.tails = {nodes.size()};
  nodes.push_back(std::move(node));
}

void join_capture(Stream& stream, const Event& event) {
  if (!event.capture) {
    if (!event.mark) return;
    invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a wait for work outside the capture");
  }
  require(!event.capture->ended, CUDA_ERROR_INVALID_VALUE, "the event is of a capture that has ended");
  require_valid(*event.capture);
  if (!stream.capture) {
    stream.capture = event.capture;
    stream.tails.clear();
  } else if (stream.capture != event.capture) {
    invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "a wait for another capture");
  }
  stream.tails.insert(event.tails.begin(), event.tails.end());
}

void refuse_if_unsafe() {
  if (has_faulted()) return;
  bool forbidden = false;
  for (auto& [handle, stream] : streams.objects) {
    Capture* capture = stream->capture.get();
    if (capture && (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
                    (capture->mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL &&
                     capture->thread == std::this_thread::get_id()))) {
      forbidden = capture->invalidated = true;
    }
  }
  require(!forbidden, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted during a capture");
}

EXPORTED CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
  return call(__func__, Needs::CONTEXT, [&] {
    Stream& stream = streams[handle];
    require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is already in capture");
    stream.capture = std::make_shared<Capture>(Capture{mode, std::this_thread::get_id(), &stream, {}});
    stream.tails.clear();
  });
}

EXPORTED CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = nullptr;
  return call(__func__, Needs::RELEASE, [&] { end_capture(streams[stream], graph); });
}

EXPORTED CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return call(__func__, Needs::CONTEXT, [&] {
    const Capture* capture = streams[stream].capture.get();
    *status = !capture               ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                     : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  });
}

}  // namespace emulator
