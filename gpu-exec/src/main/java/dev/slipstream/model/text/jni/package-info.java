/** The only code that sees the tokenizer's binding. The nested jar's loader defines it. */
package dev.slipstream.model.text.jni;
