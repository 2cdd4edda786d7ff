"""English function words, which say little about a text's subject."""

ENGLISH = frozenset(
    """
    a an the this that these those each every either neither some any such both
    i me my mine myself we us our ours ourselves you your yours yourself yourselves
    he him his himself she her hers herself it its itself they them their theirs themselves
    what which who whom whose when where why how
    am is are was were be been being have has had having do does did doing
    can could might must shall should will would
    about against among as at between by during for from in into of on onto per than through
    to upon via with within
    and but or nor so yet if because although though while whether then there here
    also just very too not no
    i'm i've i'll i'd we're we've we'll you're you've you'll they're they've
    isn't aren't wasn't weren't don't doesn't didn't hasn't haven't can't won't
    """.split()  # noqa: SIM905
)
