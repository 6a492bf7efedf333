/** Internal. How map output is named, serialized and encoded. */
package dev.slipstream.shuffle.format;
