/**
 * The two operators of a nearest-neighbour join: the search in blocks, and the merge of its lists.
 */
package dev.slipstream.sql.nearest.exec;
