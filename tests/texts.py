"""Prose written for the tests."""

PARAGRAPHS = [
    "Low-rank adaptation freezes the pretrained weights and trains two small matrices in each "
    "layer, which cuts the GPU memory needed for fine-tuning a large language model to a third.",
    "Glaciers move because ice deforms under its own weight and slides on a film of meltwater. "
    "Satellite radar shows that some outlet glaciers in Greenland now flow 30 metres a day.",
    "The committee reviewed the quarterly accounts and found that travel costs had risen by 12%, "
    "mostly through late bookings. It asked each department to plan trips a month ahead.",
    "Honeybees tell their nestmates where flowers are with a dance whose angle gives the direction "
    "relative to the sun and whose duration gives the distance.",
    "A B-tree keeps its keys sorted in wide nodes, so that a lookup touches few disk pages. "
    "Inserting into a full node splits it and pushes the middle key up to the parent.",
    "The violin's top is carved from spruce and its back from maple. A small post wedged between "
    "them carries the vibration of the strings and shapes the instrument's tone.",
    "长江是中国最长的河流，发源于青藏高原，流经十一个省级行政区，最后在上海注入东海。",
    "员工出差前应当在系统中提交申请，返回后十个工作日内凭发票和行程单办理报销。",
    "光合作用是绿色植物利用光能，把二氧化碳和水转化为有机物并释放氧气的过程。",
    "这款手机采用六点九英寸屏幕，电池容量更大，支持无线快充，夜间拍照效果明显提升。",
]
QUERIES = [
    "how do bees communicate",
    "database index structure",
    "差旅费怎么报销",
    "植物如何产生氧气",
]
