/**
 * What the benchmarks and the integration tests share: running a Spark application, looking inside
 * it, and TPC-H's data.
 */
package dev.slipstream.harness;
