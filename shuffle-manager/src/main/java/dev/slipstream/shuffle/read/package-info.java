/**
 * Internal. A reduce task's side: from the tracker's list of blocks to verified records.
 *
 * <p>Nothing locks what is read: there are no leases, so a dead reader pins nothing, and a late
 * one-sided read brings other bytes with no error. Three checks make up for that. A transport reads
 * each output's generation again after its data, each frame has a checksum, and {@code BlockLedger}
 * counts the frames, since a deserializer would take a block that is cut short for a whole one.
 *
 * <p>Records and rows point only into the heap, never into memory that can be unmapped.
 */
package dev.slipstream.shuffle.read;
