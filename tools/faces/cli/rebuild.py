import click

from memkit.tools.common.text import count
from memkit.tools.faces.cli.app import Invocation
from memkit.tools.faces.cli.output import answer, json_option


@click.command()
@json_option
@click.pass_obj
def command(invocation: Invocation, as_json: bool) -> None:
    """Rebuild the search index and other caches from the store alone.

    Caches heal themselves, so this is rarely needed. It reads no transcript and changes no record.

    \b
    Example:
      memkit rebuild
    """
    from memkit.tools.admin.rebuild import rebuild

    result = rebuild(invocation.store, invocation.progress)
    texts = count(result.evidence_spans, "searchable text")
    answer(result, as_json, f"Rebuilt: {texts} from {count(result.source_files, 'archived file')}.")
