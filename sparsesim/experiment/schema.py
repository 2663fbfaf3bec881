"""The JSON Schema of configs, for editors. `python -m sparsesim.experiment.schema` renews it."""

import inspect
import json
from pathlib import Path
from typing import Any

import pydantic
from pydantic.fields import FieldInfo

from sparsesim import studies
from sparsesim.config.loading import TopLevel
from sparsesim.config.ranges import Range
from sparsesim.experiment.protocol import Goal, Study

PATH = Path(studies.__file__).with_name("config.schema.json")

Schema = dict[str, Any]
_TEXT = {"type": "string"}
_RANGE = {"$ref": "#/definitions/range"}
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


def _forms(schema: Schema) -> list[Schema]:
    """The forms of a value. Numbers such as 10^6 are text to an editor, and so are laws."""
    if "anyOf" in schema:
        return [form for part in schema["anyOf"] for form in _forms(part)]
    if "$ref" in schema:
        return [_TEXT, {"type": "object", "required": ["name"]}]
    form = {"type": schema["type"]} if "type" in schema else {}
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        form["enum"] = choices
    for short, name in _BOUNDS.items():  # pydantic's versions spell these differently
        if (bound := schema.get(short, schema.get(name))) is not None:
            form[name] = float(bound)
    if form.get("type") in ("number", "integer"):
        return [form, _TEXT | {"pattern": "^[-+.0-9]"}]
    if form.get("type") == "boolean":
        return [form, {"enum": ["yes", "no"]}]
    return [] if form.get("type") == "null" else [form]


def _described(field: FieldInfo, forms: list[Schema]) -> Schema:
    return ({"description": field.description} if field.description else {}) | {"anyOf": forms}


def _mapping(model: type[pydantic.BaseModel], *, axes: bool = False) -> Schema:
    generated, properties = model.model_json_schema(), {}
    for name, field in model.model_fields.items():
        forms = _forms(generated["properties"][field.alias or name])
        if axes:
            forms = [*forms, _RANGE, {"type": "array", "items": {"anyOf": [*forms, _RANGE]}}]
        properties[field.alias or name] = _described(field, forms)
    schema = {"type": "object", "properties": properties}
    if required := generated.get("required"):
        schema["required"] = required
    return schema | {"additionalProperties": model.model_config.get("extra") == "allow"}


def _classifier(name: Schema, model: type[pydantic.BaseModel]) -> list[Schema]:
    name = name | {"description": inspect.cleandoc(model.__doc__ or "")}
    options = _mapping(model)
    options["properties"] = {"name": name, "label": _TEXT, **options["properties"]}
    return [name, options | {"required": ["name"]}]


def _one_or_list(reference: str) -> Schema:
    one = {"$ref": f"#/definitions/{reference}"}
    return {"anyOf": [one, {"type": "array", "items": one}]}


def _classifiers(study: Study) -> Schema:
    models = [({"const": name}, model) for name, model in study.classifiers.items()]
    forms = [form for name, model in models for form in _classifier(name, model)]
    if study.plugin:
        forms += _classifier(_TEXT | {"pattern": ":"}, study.plugin)
    return {"anyOf": forms} if forms else {"not": {}}


def generate() -> str:
    top, definitions, cases = _mapping(TopLevel), {"range": _mapping(Range)}, []
    for key, schema in {"study": {"enum": [*studies.STUDIES]}, "solve": _mapping(Goal)}.items():
        top["properties"][key]["anyOf"] = [schema]
    for name in studies.STUDIES:
        study = studies.load(name)
        definitions[f"{name}_grid"] = _mapping(study.cell, axes=True)
        definitions[f"{name}_classifiers"] = _classifiers(study)
        chosen: Schema = {"properties": {"study": {"const": name}}}
        if name != TopLevel.model_fields["study"].default:
            chosen["required"] = ["study"]
        keys = {key: _one_or_list(f"{name}_{key}") for key in ("grid", "classifiers")}
        cases.append({"if": chosen, "then": {"properties": keys}})
    about = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "sparsesim config"}
    whole = about | top | {"allOf": cases, "definitions": definitions}
    return json.dumps(whole, ensure_ascii=False, indent=1) + "\n"


if __name__ == "__main__":
    PATH.write_text(generate(), encoding="utf-8")
