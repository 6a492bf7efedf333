/** Internal. Turns a call of a SQL function into a Catalyst expression. */
package dev.slipstream.sql.expressions;
