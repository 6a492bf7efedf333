/**
 * The shuffle as Spark sees it, and its lifetime on the driver and the executors. Only the name of
 * {@link dev.slipstream.shuffle.SlipstreamShuffleManager} is public; all else is internal.
 */
package dev.slipstream.shuffle;
