package dev.slipstream.model.text;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.Optional;
import java.util.function.Predicate;

/** A JSON file, or a part of one, whose faults are told with its name. A null counts as absent. */
record JsonFile(String name, JsonNode root) {
  static final ObjectMapper MAPPER =
      new ObjectMapper().enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

  static JsonFile parse(String name, byte[] bytes) throws IOException {
    JsonNode root;
    try {
      root = MAPPER.readTree(bytes);
    } catch (IOException e) {
      String why =
          e instanceof JsonProcessingException json ? json.getOriginalMessage() : e.getMessage();
      throw new IOException(name + " is not JSON: " + why, e);
    } catch (StackOverflowError e) {
      // Spark 3.5's Jackson may have no limit of its own.
      throw new IOException(name + " is nested too deeply", e);
    }
    if (!root.isContainerNode()) {
      throw new IOException(name + " holds no JSON object or list");
    }
    return new JsonFile(name, root);
  }

  IOException fault(String what) {
    return new IOException(name + " " + what);
  }

  boolean flag(String key, boolean otherwise) throws IOException {
    return field(key, JsonNode::isBoolean, "true or false")
        .map(JsonNode::booleanValue)
        .orElse(otherwise);
  }

  Optional<String> text(String key) throws IOException {
    return field(key, JsonNode::isTextual, "a string").map(JsonNode::textValue);
  }

  /** A double, since "no limit" is written as 1e30. */
  Optional<Double> count(String key) throws IOException {
    return field(key, value -> value.isNumber() && value.doubleValue() >= 1, "a positive number")
        .map(JsonNode::doubleValue);
  }

  JsonFile part(String key) {
    return new JsonFile(name, root.path(key));
  }

  private Optional<JsonNode> field(String key, Predicate<JsonNode> fits, String kind)
      throws IOException {
    if (!root.hasNonNull(key)) {
      return Optional.empty();
    }
    if (!fits.test(root.get(key))) {
      throw fault("has a " + key + " that is not " + kind);
    }
    return Optional.of(root.get(key));
  }
}
