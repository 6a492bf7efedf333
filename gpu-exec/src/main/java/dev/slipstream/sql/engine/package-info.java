/**
 * Internal. Between a task and an engine: what a call runs, rows to tensors, and tensors to rows.
 */
package dev.slipstream.sql.engine;
