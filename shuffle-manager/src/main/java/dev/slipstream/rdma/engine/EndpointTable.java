package dev.slipstream.rdma.engine;

import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * A device's live endpoints by id, looked up with no allocation. Ids count up, so a late event for
 * an endpoint that is gone finds nobody. Any thread may use it.
 */
final class EndpointTable {
  private @Nullable EndpointQueues[] slots = new EndpointQueues[16];
  private int size;
  private int lastId;

  /** Adds the endpoint that is made for a new, positive id. */
  synchronized EndpointQueues add(IntFunction<EndpointQueues> maker) {
    if (2 * size >= slots.length) {
      List<EndpointQueues> all = all();
      // Ids in different slots stay so when there are twice as many.
      slots = new EndpointQueues[2 * slots.length];
      all.forEach(endpoint -> slots[slotOf(endpoint.id())] = endpoint);
    }
    do {
      lastId = lastId == Integer.MAX_VALUE ? 1 : lastId + 1;
    } while (slots[slotOf(lastId)] != null);
    EndpointQueues endpoint = maker.apply(lastId);
    slots[slotOf(lastId)] = endpoint;
    size++;
    return endpoint;
  }

  synchronized void remove(int id) {
    if (get(id) != null) {
      slots[slotOf(id)] = null;
      size--;
    }
  }

  synchronized @Nullable EndpointQueues get(int id) {
    EndpointQueues endpoint = slots[slotOf(id)];
    return endpoint != null && endpoint.id() == id ? endpoint : null;
  }

  synchronized List<EndpointQueues> all() {
    return Arrays.stream(slots).filter(Objects::nonNull).toList();
  }

  private int slotOf(int id) {
    return id & (slots.length - 1);
  }
}
