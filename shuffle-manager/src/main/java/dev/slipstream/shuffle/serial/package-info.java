/** Internal. What writers and readers need to know of a shuffle's serializer. */
package dev.slipstream.shuffle.serial;
