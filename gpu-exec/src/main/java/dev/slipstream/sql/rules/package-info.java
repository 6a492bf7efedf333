/** Internal. The Catalyst rules that check calls and move them into batching operators. */
package dev.slipstream.sql.rules;
