/** Internal. The physical operator that runs calls in batches. */
package dev.slipstream.sql.exec;
