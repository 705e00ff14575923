"""The JSON Schema of a scenario file, for completion and checking in editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from harness.scenario.schema import ScenarioFile


class _AsFilesAreWritten(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        """A key is left out, and never null."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        made = super().default_schema(schema)
        return {key: value for key, value in made.items() if not (key == "default" and value is None)}


def scenario_schema() -> dict[str, Any]:
    schema = ScenarioFile.model_json_schema(schema_generator=_AsFilesAreWritten)
    return {"$schema": GenerateJsonSchema.schema_dialect} | schema | {"title": "A harness scenario"}
