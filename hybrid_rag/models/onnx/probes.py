"""Texts on which a new graph is calibrated and checked: varied in script, length and kind."""

PAIRS = (
    (
        "why does bread go stale",
        "Staling is mostly not a loss of water. As a loaf cools, the starch that swelled in the "
        "oven slowly crystallises again, and the crumb turns firm and dry to the touch. The "
        "process runs fastest just above freezing, so a refrigerator ages bread about six times "
        "as quickly as a kitchen shelf does, while a freezer all but stops it. Warming a slice "
        "past 60 °C melts the crystals and softens it for a while. Bakers delay the change with "
        "fats, emulsifiers and amylase enzymes, and sourdough keeps longer because its acids "
        "slow both crystallisation and mould. In a trial of 48 loaves stored for five days, "
        "firmness rose by 212% (95% CI 180-244) at 4 °C and by 97% at 20 °C (p < 0.001).",
    ),
    (
        "高铁票怎么改签",
        "旅客可以在开车前通过网站、手机应用或车站窗口办理改签，每张车票只能改签一次。新车票票价高于"
        "原车票时补收差额，低于原车票时退还差额。开车后只能改签当日的其他列车，并且不能再退票。"
        "如果已经领取报销凭证，须到车站办理，并出示购票时使用的有效身份证件。",
    ),
    (
        "read a csv file into a list of dicts",
        'def load_rows(path, delimiter=","):\n    """Return each row keyed by header."""\n'
        '    with open(path, newline="") as f:\n        return list(csv.DictReader(f))',
    ),
    (
        "E4102 printer offline",
        "## Error E4102\n\n> The spooler lost its connection to 10.0.4.17:9100.\n\n1. Power-cycle "
        "the LJ-M404dn.\n2. Update the driver to v3.8.1 or later.\n\n| Code | Cause |\n|---|---|\n"
        "| E4102 | Timeout after 30 s |",
    ),
    (
        "潮汐是怎么形成的？",
        "Tides arise because the Moon pulls harder on the near side of the Earth than on the far "
        "side. The Sun adds a smaller bulge, and spring tides come when the two line up.",
    ),
    (
        "Wann öffnet die Bibliothek?",
        "Die Stadtbibliothek ist montags bis freitags von 9 bis 19 Uhr geöffnet. La bibliothèque "
        "est fermée le dimanche. 図書館は日曜日に休館します。Библиотека закрыта по воскресеньям.",
    ),
    (
        "Statins lower the risk of a second stroke.",
        "BACKGROUND Inhibitors of HMG-CoA reductase reduce low-density lipoprotein cholesterol. "
        "METHODS We randomly assigned patients with a recent ischaemic event to treatment or "
        "placebo and followed them for a median of 4.9 years. RESULTS Recurrence was less "
        "frequent in the treated group, with no difference in overall mortality.",
    ),
    ("雨伞", "一只橘猫趴在窗台上晒太阳，旁边放着两盆绿植。"),
)
