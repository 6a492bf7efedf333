package dev.slipstream.model.text;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonPrimitive;
import com.google.gson.Strictness;
import dev.slipstream.model.onnx.ModelFolder;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A JSON file, or a part of one, whose faults are told with its name. A null counts as absent. */
record JsonFile(String name, JsonElement root) {
  private static final Gson GSON = new GsonBuilder().setStrictness(Strictness.STRICT).create();

  static JsonFile parse(String name, byte[] bytes) throws IOException {
    JsonElement root;
    try {
      root = GSON.fromJson(new String(bytes, StandardCharsets.UTF_8), JsonElement.class);
    } catch (JsonParseException e) {
      // The rest of the message is advice to programmers.
      Matcher place =
          Pattern.compile("line \\d+ column \\d+").matcher(String.valueOf(e.getMessage()));
      throw new IOException(
          name + " is not JSON" + (place.find() ? " at " + place.group() : ""), e);
    }
    if (!(root instanceof JsonObject || root instanceof JsonArray)) {
      throw new IOException(name + " holds no JSON object or list");
    }
    return new JsonFile(name, root);
  }

  static JsonFile required(ModelFolder folder, String file) throws IOException {
    if (!folder.has(file)) {
      throw new IOException("it has no " + file);
    }
    return parse(file, folder.read(file));
  }

  /** An object, which is empty if there is no such file. */
  static JsonFile optional(ModelFolder folder, String file) throws IOException {
    JsonFile config = folder.has(file) ? required(folder, file) : empty(file);
    if (!config.root.isJsonObject()) {
      throw config.fault("holds no JSON object");
    }
    return config;
  }

  static JsonFile empty(String name) {
    return new JsonFile(name, new JsonObject());
  }

  IOException fault(String what) {
    return new IOException(name + " " + what);
  }

  boolean flag(String key, boolean otherwise) throws IOException {
    return field(key, JsonPrimitive::isBoolean, "true or false")
        .map(JsonPrimitive::getAsBoolean)
        .orElse(otherwise);
  }

  Optional<String> text(String key) throws IOException {
    return field(key, JsonPrimitive::isString, "a string").map(JsonPrimitive::getAsString);
  }

  Optional<Double> number(String key) throws IOException {
    return field(key, JsonPrimitive::isNumber, "a number").map(JsonPrimitive::getAsDouble);
  }

  /** A double, since "no limit" is written as 1e30. */
  Optional<Double> count(String key) throws IOException {
    return field(key, value -> value.isNumber() && value.getAsDouble() >= 1, "a positive number")
        .map(JsonPrimitive::getAsDouble);
  }

  boolean has(String key) {
    return !part(key).root.isJsonNull();
  }

  JsonFile part(String key) {
    JsonElement part = root instanceof JsonObject object ? object.get(key) : null;
    return new JsonFile(name, Objects.requireNonNullElse(part, JsonNull.INSTANCE));
  }

  /** None unless this is an object. */
  List<String> keys() {
    return root instanceof JsonObject object ? List.copyOf(object.keySet()) : List.of();
  }

  /** None unless this is a list. */
  List<JsonFile> items() {
    return root instanceof JsonArray list
        ? list.asList().stream().map(item -> new JsonFile(name, item)).toList()
        : List.of();
  }

  /** Empty unless this is a single value. */
  String asText() {
    return root instanceof JsonPrimitive value ? value.getAsString() : "";
  }

  private Optional<JsonPrimitive> field(String key, Predicate<JsonPrimitive> fits, String kind)
      throws IOException {
    if (!has(key)) {
      return Optional.empty();
    }
    if (!(part(key).root instanceof JsonPrimitive value && fits.test(value))) {
      throw fault("has a " + key + " that is not " + kind);
    }
    return Optional.of(value);
  }
}
