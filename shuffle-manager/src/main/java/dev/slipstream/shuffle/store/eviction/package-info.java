/** Internal. Finds the shuffles that are idle, and moves them from the arena to files. */
package dev.slipstream.shuffle.store.eviction;
