/**
 * Exact nearest neighbours. A matrix product, on the GPU or in ONNX Runtime, rules out most pairs,
 * and the caller's own function ranks the rest. Nothing here knows of Spark.
 *
 * <p>For each query, the product lists a few more than k items of a block, those with the highest
 * bounds. They are ranked best first, until a bound is below the query's k-th score. If the list
 * ends before that, the query is multiplied again on the CPU, and every item whose bound is high
 * enough is ranked. So any number of ties is ranked in the same memory. {@code ScoreBound} proves
 * that no neighbour is lost, and its margin is why the product must be in fp32.
 */
package dev.slipstream.search;
