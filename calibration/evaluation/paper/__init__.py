"""The ODAELM paper's experiments, following its protocol, which looks ahead in the target batch."""
