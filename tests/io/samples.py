"""Small files of the forms that catalogues export."""

from io import BytesIO

from matplotlib.figure import Figure
from pymarc import Field, Indicators, Record, Subfield, record_to_xml


def marc_record(id, title, subjects=()):
    """`subjects` has the subfields of each field 650, as a dict."""
    record = Record(force_utf8=True)
    record.add_field(Field("001", data=id), Field("245", Indicators("0", "0"), [Subfield("a", title)]))
    record.add_field(
        *(Field("650", Indicators(" ", "0"), [Subfield(*pair) for pair in each.items()]) for each in subjects)
    )
    record.add_field(Field("999", Indicators("1", "2"), [Subfield("8", "3\\c"), Subfield("z", "Größe")]))
    return record


def marc_xml(records):
    return b"<collection>%s</collection>" % b"".join(record_to_xml(record, namespace=True) for record in records)


def harvest(*records):
    parts = (
        f"<record><header><identifier>{id}</identifier></header>"
        f"<metadata><dc xmlns:d='urn:dc'><d:title>{title}</d:title>"
        f"{''.join(f'<d:subject>{each}</d:subject>' for each in subjects)}</dc></metadata></record>"
        for id, title, subjects in records
    )
    return f"<OAI-PMH xmlns='urn:oai'><ListRecords>{''.join(parts)}</ListRecords></OAI-PMH>".encode()


def pdf(text):
    figure, file = Figure(figsize=(9, 1)), BytesIO()
    figure.text(0, 0.5, text)
    figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    return file.getvalue()
