/** Internal. Writes and reads Spark's own shuffle files. */
package dev.slipstream.shuffle.store.files;
