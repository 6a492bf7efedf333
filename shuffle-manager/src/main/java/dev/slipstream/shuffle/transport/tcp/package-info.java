/** Both ends of Spark's own fetch. */
package dev.slipstream.shuffle.transport.tcp;
