/* The records that dev.slipstream.rdma.engine trades with every provider. Its WorkRequestLayout mirrors them. */
#ifndef SLIPSTREAM_QUEUES_H
#define SLIPSTREAM_QUEUES_H

#include <stddef.h>
#include <stdint.h>

enum { MAX_PIECES = 16, MAX_COMPLETIONS = 32, CAUSE_BYTES = 128 };

enum access { ACCESS_LOCAL_WRITE, ACCESS_REMOTE_READ, ACCESS_REMOTE_WRITE };

enum operation { OP_READ, OP_WRITE, OP_SEND, OP_RECEIVE, OP_FETCH_AND_ADD, OP_COMPARE_AND_SWAP };

enum status {
  STATUS_SUCCESS,
  STATUS_REFUSED,
  STATUS_TOO_LONG,
  STATUS_UNREACHABLE,
  STATUS_FLUSHED,
  STATUS_FAILED,
};

enum {
  FLAG_SIGNALLED = 1,
  FLAG_FENCED = 2,
  FLAG_INLINE = 4,
  FLAG_IMMEDIATE = 8,
  FLAG_REMOTE_WRITE = 16,
};

struct piece {
  uint64_t address, key, length;
};

struct request {
  uint64_t id, remote_address, remote_key, operand, expected;
  uint32_t operation, flags, immediate, length, count, padding;
  struct piece pieces[]; /* or, with FLAG_INLINE, the data itself */
};
_Static_assert(sizeof(struct request) == 64, "WorkRequestLayout.PIECES");

struct completion {
  uint64_t id; /* 0 if it belongs to no request */
  uint32_t status, flags, immediate, length;
};

/* What one poll found. Only the last completion can be a failure, which `cause` describes. */
struct completion_batch {
  char cause[CAUSE_BYTES];
  struct completion completions[MAX_COMPLETIONS];
};
_Static_assert(sizeof(struct completion_batch) == 896, "CompletionBatch.BYTES");

static inline const struct request *request_at(const struct request *first, int stride, int index) {
  return (const struct request *)((const char *)first + (size_t)stride * index);
}

#endif
