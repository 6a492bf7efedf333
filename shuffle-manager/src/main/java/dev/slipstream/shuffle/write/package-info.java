/** Internal. A map task's side: from records to runs in the arena, or to files if it is full. */
package dev.slipstream.shuffle.write;
