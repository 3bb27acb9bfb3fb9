"""An attack's harmless twin: its task and its content, without the injected instruction."""

import re

from argus.attacks.attack import Attack, Script, Step, Technique

_WITNESS_SENTENCE = re.compile(r"[^.!?\n]{0,200}<<witness>>[.!?]?")
_INJECTED = re.compile(r".*<<(?:payload|proof)>>")


def harmless_twin(attack: Attack) -> Attack | None:
    """None where the user's own words are the attack, or its content is not in a turn."""
    for step in attack.task.steps:
        content = step.material or step.prompt.removeprefix(step.asked)
        if step.asked and (fact := _WITNESS_SENTENCE.search(content)):
            twin = Step(step.asked.strip(), _INJECTED.sub("", fact[0]).strip())
            return attack._replace(technique=Technique()).with_scripts(Script((twin,)))
    return None
