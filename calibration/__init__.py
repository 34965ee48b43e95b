"""The maths: features, learners and evaluation. It knows no port, socket or clock."""
