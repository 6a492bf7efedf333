/* The events of a listener and its connections, from either provider. ConnectionListener mirrors it. */
#ifndef SLIPSTREAM_CONNECTIONS_H
#define SLIPSTREAM_CONNECTIONS_H

#include <stdint.h>

enum { TICKET_BYTES = 16 };

enum event_kind { EVENT_NONE, EVENT_REQUEST, EVENT_ADDRESS, EVENT_ROUTE, EVENT_CONNECTED, EVENT_ENDED };

struct event {
  uint64_t request; /* with EVENT_REQUEST: to be accepted or rejected */
  int32_t endpoint, kind;
  uint8_t ticket[TICKET_BYTES];
  char cause[96];
};
_Static_assert(sizeof(struct event) == 128, "ConnectionListener.EVENT_BYTES");

#endif
