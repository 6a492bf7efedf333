/** Internal. Serves the arena to Spark's own fetch. */
package dev.slipstream.shuffle.transport.tcp;
