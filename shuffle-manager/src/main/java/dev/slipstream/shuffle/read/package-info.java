/** Internal. A reduce task's side: from the tracker's list of blocks to verified records. */
package dev.slipstream.shuffle.read;
