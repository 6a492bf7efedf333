/**
 * Internal. Registers the SQL functions and their rules with Spark. A new function is added here.
 */
package dev.slipstream.sql;
