/** Internal. The arena's memory and its layout, which peers read directly. */
package dev.slipstream.shuffle.store.arena;
