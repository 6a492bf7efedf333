/** Internal. The budget of all memory that Slipstream holds outside the heap. */
package dev.slipstream.common.memory;
