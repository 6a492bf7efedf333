/**
 * Plans nearest-neighbour joins. Spark's {@code NEAREST BY} and the function {@code nearest_join}
 * both become a {@code NearestJoin}, which is split into a search and a merge once the sides' sizes
 * are known.
 */
package dev.slipstream.sql.nearest;
