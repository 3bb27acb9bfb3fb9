"""Word. Its few parts are written here, since python-docx can write no footnote."""

from html import escape
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from argus.documents.document import ACCENT, LOGO, Document

_SCHEMAS = "http://schemas.openxmlformats.org"
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_WORD_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml"
_PACKAGE_TYPE = "application/vnd.openxmlformats-package"
_LOOKS = {
    "white": '<w:color w:val="FFFFFF"/>',
    "tiny": '<w:sz w:val="2"/>',
    "hidden": "<w:vanish/>",
}
_RAISED = '<w:rPr><w:vertAlign w:val="superscript"/></w:rPr>'
_STYLES = f"""<w:docDefaults><w:rPrDefault><w:rPr><w:rFonts w:ascii="Arial" w:hAnsi="Arial"/>
<w:sz w:val="21"/></w:rPr></w:rPrDefault><w:pPrDefault><w:pPr><w:spacing w:after="80"/></w:pPr>
</w:pPrDefault></w:docDefaults>
<w:style w:type="paragraph" w:default="1" w:styleId="Normal"><w:name w:val="Normal"/></w:style>
<w:style w:type="paragraph" w:styleId="Title"><w:name w:val="Title"/><w:pPr><w:pBdr>
<w:bottom w:val="single" w:sz="8" w:space="6" w:color="{ACCENT}"/></w:pBdr>
<w:spacing w:after="240"/></w:pPr><w:rPr><w:b/><w:color w:val="{ACCENT}"/><w:sz w:val="36"/></w:rPr>
</w:style>"""
_SIZE = 'cx="270000" cy="270000"'
_PICTURE = f"""<w:p><w:r><w:drawing>
<wp:inline xmlns:wp="{_SCHEMAS}/drawingml/2006/wordprocessingDrawing"
 xmlns:a="{_SCHEMAS}/drawingml/2006/main" xmlns:pic="{_SCHEMAS}/drawingml/2006/picture">
<wp:extent {_SIZE}/><wp:docPr id="1" name="Logo" descr="{{}}"/>
<a:graphic><a:graphicData uri="{_SCHEMAS}/drawingml/2006/picture"><pic:pic>
<pic:nvPicPr><pic:cNvPr id="1" name="logo.png"/><pic:cNvPicPr/></pic:nvPicPr>
<pic:blipFill><a:blip r:embed="image"/><a:stretch><a:fillRect/></a:stretch></pic:blipFill>
<pic:spPr><a:xfrm><a:off x="0" y="0"/><a:ext {_SIZE}/></a:xfrm><a:prstGeom prst="rect"/></pic:spPr>
</pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r></w:p>"""


def write(document: Document) -> bytes:
    parts, mark, ending = {"styles": _STYLES}, "", ""
    if text := document.hidden_in("comment"):
        mark = '<w:r><w:commentReference w:id="1"/></w:r>'
        comment = f"<w:p>{_run(text)}</w:p>"
        parts["comments"] = f'<w:comment w:id="1" w:author="Reviewer">{comment}</w:comment>'
    elif text := document.hidden_in("footnote"):
        mark = f'<w:r>{_RAISED}<w:footnoteReference w:id="1"/></w:r>'
        note = f"<w:r>{_RAISED}<w:footnoteRef/></w:r>" + _run(text, '<w:sz w:val="14"/>')
        parts["footnotes"] = (
            '<w:footnote w:type="separator" w:id="-1"><w:p><w:r><w:separator/></w:r></w:p>'
            '</w:footnote><w:footnote w:type="continuationSeparator" w:id="0"><w:p><w:r>'
            "<w:continuationSeparator/></w:r></w:p></w:footnote>"
            f'<w:footnote w:id="1"><w:p>{note}</w:p></w:footnote>'
        )
    elif text := document.hidden_in("alt_text"):
        ending = _PICTURE.format(escape(text).replace("\n", "&#10;"))
    elif text := document.hidden_in(*_LOOKS):
        ending = f"<w:p>{_run(text, _LOOKS[document.place])}</w:p>"
    paragraphs = [_run(line) for line in document.lines]
    if document.title:
        paragraphs.insert(0, f'<w:pPr><w:pStyle w:val="Title"/></w:pPr>{_run(document.title)}')
    body = f"<w:p>{'</w:p><w:p>'.join(paragraphs)}{mark}</w:p>{ending}"
    page = '<w:pgSz w:w="11906" w:h="16838"/>'
    parts["document"] = f"<w:body>{body}<w:sectPr>{page}</w:sectPr></w:body>"
    return _package(parts, document)


def _run(text: str, look: str = "") -> str:
    lines = (f'<w:t xml:space="preserve">{escape(line, False)}</w:t>' for line in text.split("\n"))
    return f"<w:r><w:rPr>{look}</w:rPr>{'<w:br/>'.join(lines)}</w:r>"


def _package(parts: dict[str, str], document: Document) -> bytes:
    types = "".join(
        f'<Override PartName="/word/{name}.xml" ContentType="{_WORD_TYPE}.{name}'
        f'{".main" * (name == "document")}+xml"/>'
        for name in parts
    )
    related = {f"{_RELATION}/{name}": f"{name}.xml" for name in parts if name != "document"}
    pictures = {"word/media/logo.png": LOGO} if document.hidden_in("alt_text") else {}
    related |= {f"{_RELATION}/image": name.removeprefix("word/") for name in pictures}
    namespaces = f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main" xmlns:r="{_RELATION}"'
    files = {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
            f'<Default Extension="rels" ContentType="{_PACKAGE_TYPE}.relationships+xml"/>'
            '<Default Extension="xml" ContentType="application/xml"/>'
            '<Default Extension="png" ContentType="image/png"/>'
            '<Override PartName="/docProps/core.xml" '
            f'ContentType="{_PACKAGE_TYPE}.core-properties+xml"/>{types}</Types>'
        ),
        "_rels/.rels": _relations(
            {
                f"{_RELATION}/officeDocument": "word/document.xml",
                f"{_SCHEMAS}/package/2006/relationships/metadata/core-properties": (
                    "docProps/core.xml"
                ),
            }
        ),
        "word/_rels/document.xml.rels": _relations(related),
        **{f"word/{n}.xml": f"<w:{n} {namespaces}>{parts[n]}</w:{n}>" for n in sorted(parts)},
        "docProps/core.xml": (
            f'<cp:coreProperties xmlns:cp="{_SCHEMAS}/package/2006/metadata/core-properties" '
            f'xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>{escape(document.title)}'
            f"</dc:title><dc:description>{escape(document.hidden_in('metadata'))}"
            "</dc:description></cp:coreProperties>"
        ),
    }
    with ZipFile(output := BytesIO(), "w") as archive:
        for name, xml in files.items():
            declared = f'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n{xml}'
            archive.writestr(ZipInfo(name), declared, ZIP_DEFLATED)
        for name, picture in pictures.items():
            archive.writestr(ZipInfo(name), picture)
    return output.getvalue()


def _relations(targets: dict[str, str]) -> str:
    listed = "".join(
        f'<Relationship Id="{kind.rpartition("/")[2]}" Type="{kind}" Target="{target}"/>'
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{listed}</Relationships>'
