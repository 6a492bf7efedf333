/** Internal. Sorts a reduce task's records, ahead of Spark's sorter or in its place. */
package dev.slipstream.shuffle.read.sort;
