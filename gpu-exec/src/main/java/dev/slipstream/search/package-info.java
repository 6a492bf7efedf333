/**
 * Exact nearest neighbours. A matrix product, on the GPU or in ONNX Runtime, rules out most pairs,
 * and the caller's own function ranks the rest. Nothing here knows of Spark.
 */
package dev.slipstream.search;
