"""How a source is to be understood."""

from pydantic import Field

from facesphere.section import Section


class SourceSettings(Section):
    pattern: str | None = Field(
        None, description="where a path names its subject and labels: {subject}_{expression}.ply"
    )
    subset: str | None = Field(
        None, description="a dataset's named subset, or label=value[,value] for any source"
    )
    encoding: str = Field("utf-8-sig", description="of the manifest, such as cp1252 or utf-16")
