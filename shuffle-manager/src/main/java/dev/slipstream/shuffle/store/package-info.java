/** Internal. The map outputs that an executor holds, in its arena and in files. */
package dev.slipstream.shuffle.store;
