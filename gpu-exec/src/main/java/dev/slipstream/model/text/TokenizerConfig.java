package dev.slipstream.model.text;

import java.io.Serializable;

/**
 * What is done to a row's texts on their way to tokens.
 *
 * @param texts in a row: one, or a pair
 * @param maxLength in tokens, the special ones included
 * @param prompt goes before the first text
 */
public record TokenizerConfig(
    int texts, int maxLength, String prompt, boolean strips, boolean lowerCase)
    implements Serializable {}
