/** Frames, the one encoding of map output, and how that output is named and serialized. */
package dev.slipstream.shuffle.format;
