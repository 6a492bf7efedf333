package dev.slipstream.shuffle.store.arena;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class FreeListTest {
  @Test
  void rangesNeverOverlapAndJoinAgain() {
    Random random = new Random(1);
    FreeList free = new FreeList(100, 10_000);
    BitSet taken = new BitSet();
    List<int[]> held = new ArrayList<>();
    for (int step = 0; step < 20_000; step++) {
      int length = 1 + random.nextInt(400);
      int offset = random.nextInt(5) < 3 ? (int) free.take(length) : -1;
      if (offset >= 0) {
        assertThat(offset).isBetween(100, 10_100 - length);
        assertThat(taken.get(offset, offset + length).isEmpty()).isTrue();
        taken.set(offset, offset + length);
        held.add(new int[] {offset, length});
      } else if (!held.isEmpty()) {
        int[] range = held.remove(random.nextInt(held.size()));
        taken.clear(range[0], range[0] + range[1]);
        free.giveBack(range[0], range[1]);
      }
    }
    held.forEach(range -> free.giveBack(range[0], range[1]));
    assertThat(free.take(10_000)).isEqualTo(100);
    assertThat(free.take(1)).isEqualTo(FreeList.NO_ROOM);
  }

  @Test
  void usedPagesGoBeforeFreshOnes() {
    FreeList free = new FreeList(0, 1000);
    long first = free.take(100);
    free.take(100);
    free.giveBack(first, 100);
    assertThat(free.take(50)).isEqualTo(first);
  }
}
