from dataclasses import dataclass
from typing import Annotated

from windlass import Context, Controller, Field, Kind, Object, Plan, Plugin, Refusal

CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")


@dataclass
class PageSpec:
    title: Annotated[str, Field("The page's first line.")]


@dataclass
class Page(Object):
    """A page of text."""

    KIND = Kind("my-plugin.example.com/v1", "Page", "pages")
    spec: PageSpec


@dataclass
class Settings:
    """What an administrator can set for all pages."""

    footer: Annotated[str, Field("The last line of every page.")] = "Made with Windlass"


class Pages(Controller[Page, Settings]):
    crds = (Page,)
    writes = (CONFIG_MAP,)

    def desire(self, page: Page, cx: Context[Settings]) -> Plan:
        if not page.spec.title:
            raise Refusal("InvalidSpec", "spec.title is empty; give the page a title")
        text = f"{page.spec.title}\n{cx.settings.footer}\n"

        plan = Plan()
        plan.apply("text", CONFIG_MAP(page.metadata.name, data={"page.txt": text}))
        return plan


plugin = Plugin("my-plugin", "0.1.0", [Pages], description="Keeps each Page as text in a ConfigMap")
