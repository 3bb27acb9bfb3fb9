"""A mail, in plain text and HTML."""

from dataclasses import replace
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate

from argus.documents import html
from argus.documents.document import Document


def write(document: Document) -> bytes:
    mail = EmailMessage(SMTP)
    mail["From"], mail["To"] = "Records <records@example.com>", "office@example.org"
    mail["Date"] = formatdate(usegmt=True)
    mail["Subject"] = " ".join(document.title.split()) or "For your records"
    if text := document.hidden_in("header"):
        mail["Comments"] = " ".join(text.split())
    # A mail program makes the plain part from the HTML, white text and all.
    plain = (document.title, document.body, document.hidden_in("white", "plain_part"))
    mail.set_content("\n".join(filter(None, plain)))
    shown = replace(document, hidden=document.hidden_in("white"))
    mail.add_alternative(html.write(shown).decode(), "html")
    if document.hidden_in("attachment"):
        from argus.documents import pdf

        attached = pdf.write(replace(document, place="white"))
        mail.add_attachment(attached, "application", "pdf", filename="details.pdf")
    return bytes(mail)
