/** Internal. A workload's plans, one for each padded size of batch. All devices share them. */
package dev.slipstream.gpu.runtime.bucket;
